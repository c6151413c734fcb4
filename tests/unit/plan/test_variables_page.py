from tools import variables


def test_the_page_is_current():
    assert variables.PAGE.read_text() == variables.render(), "run `make docs`"
