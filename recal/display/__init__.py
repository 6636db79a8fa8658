"""Results for people: text, tables, figures and the HTML report."""
