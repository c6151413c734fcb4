from tools import variables


def test_the_generated_pages_are_current():
    pages = variables.pages()
    assert {path: path.read_text() for path in pages} == pages, "run `make docs`"
