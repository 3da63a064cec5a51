from support.manual import check_console, write_files

PAGE = "docs/flows.md"


def test_the_examples(tmp_path):
    write_files(PAGE, tmp_path)
    check_console(PAGE, tmp_path)
