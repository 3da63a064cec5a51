import pytest

TEXTS = (
    "Acme opened its Leeds factory in 1998. The factory makes turbine blades.",
    "The Leeds factory of Acme employs 1,200 engineers. Its manager said that demand has never been higher.",
    "The river Aire floods 450 homes in a wet winter. Acme's Leeds canteen seats 300.",
)


@pytest.mark.parametrize(
    ("written", "mended"),
    [
        ("Acme's Leeds factory employs 1200 engineers.", "Acme's Leeds factory employs 1200 engineers @2."),
        ("Acme's Leeds factory employs 1200 engineers @3.", "Acme's Leeds factory employs 1200 engineers @3@2."),
        (
            "The factory opened in 1998 and employs 1,200 engineers @1.",
            "The factory opened in 1998 and employs 1,200 engineers @1@2.",
        ),
        ("The factory makes turbine blades [99].", "The factory makes turbine blades @1."),
        ("The factory makes blades @1[src_deadbeef.1].", "The factory makes blades @1."),
        ("The factory makes turbine blades [src_a0000001].", "The factory makes turbine blades @1."),
        ('He said "demand has never been higher" @1.', 'He said "demand has never been higher" @2.'),
    ],
)
def test_a_true_statement_is_cited_again(desk, written, mended):
    assert desk(*TEXTS).audited(written) == mended


@pytest.mark.parametrize(
    "written",
    [
        "Acme's factory employs 450 engineers @2.",
        "Acme's Leeds factory employs 300 engineers @2.",
        "Acme's Leeds factory employs 300 engineers.",
        "Profits reached 1,200.",
        "Acme is run by robots from Mars [99].",
        "The factory makes [turbine blades](https://fake.test) @1.",
    ],
)
def test_a_number_that_only_occurs_somewhere_mends_nothing(desk, written):
    assert desk(*TEXTS).audited(written) == ""


def test_chinese_is_mended_too(desk):
    texts = desk("该公司的上海工厂雇用了一千二百名工程师。", "长江洪水淹没了450户人家。")
    assert texts.audited("上海工厂雇用1200名工程师@2。") == "上海工厂雇用1200名工程师@1。"
    assert texts.audited("上海工厂雇用450名工程师@1。") == ""


def test_a_pages_own_date_completes_a_weekday(desk):
    page = desk(
        "Published March 2, 2017", "The panel named three finalists for the court on Wednesday.", one_source=True
    )
    assert page.audited("The panel named its finalists on 1 March 2017 @2.").endswith("@2@1.")
    assert page.audited("The panel named its finalists on 27 February 2017 @2.") == ""
