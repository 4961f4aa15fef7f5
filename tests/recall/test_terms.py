import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmem.recall.terms import foreign, query_terms, terms


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        ("the migrations were failing", "migration fails"),
        ("Перезапуск контейнеров", "контейнер"),
        ("ёлка", "елки"),
        ("call get_user_name first", "getUserName"),
        ("call getUserName first", "user name"),
        ("an HTTPServer", "http server"),
        ("see notebooks/churn_model.ipynb", "churn_model.ipynb"),
        ("the db runs in ci, from a .py file", "db ci py"),
        ("部署之前先运行数据库迁移", "数据库"),
        ("部署之前先运行数据库迁移", "库"),
        ("先用pnpm安装", "pnpm"),
        ("デプロイの前にマイグレーションを実行する", "マイグレーション"),
        ("데이터베이스를 백업", "데이터베이스"),
        ("le café", "CAFE"),
        ("ｆｕｌｌｗｉｄｔｈ", "fullwidth"),
        ("a C++ build", "c++"),
    ],
)
def test_a_query_finds_its_words_however_they_were_written(written, asked):
    assert query_terms(asked)
    assert set(query_terms(asked)) <= set(terms(written))


def test_languages_whose_names_differ_by_a_sign_stay_apart():
    assert len({*terms("C"), *terms("C++"), *terms("C#")}) == 3


@given(st.text())
def test_no_term_holds_a_character_that_is_syntax(text):
    assert all(term and all(c.isalnum() or not c.isascii() for c in term) for term in terms(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rename the table in postgres", False),
        ("a naïve café → menu", False),
        ("переименуй таблицу в postgres", True),
        ("用 kubectl describe 查看", True),
        ("wie kann ich die Tabelle umbenennen", True),
    ],
)
def test_other_languages_are_told_from_english(text, expected):
    assert foreign(text) is expected
