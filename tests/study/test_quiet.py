from concurrent.futures import ThreadPoolExecutor

from recal.study.quiet import listening


def test_lines_that_threads_print_at_once_stay_whole():
    with listening() as messages, ThreadPoolExecutor(1) as other:
        print("first ", end="")
        other.submit(print, "between").result()
        print("line")
        print("never ended", end="")
    assert messages == ["between", "first line", "never ended"]
