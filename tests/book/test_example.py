import pandas as pd

from paper import example


def test_the_shipped_example_is_what_its_script_makes():
    shipped = pd.read_csv(example.FILE, dtype={"patient": str})
    pd.testing.assert_frame_equal(shipped, example.predictions())
