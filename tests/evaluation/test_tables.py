import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbmilter.errors import Error
from nbmilter.evaluation.tables import read_table


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return read


@pytest.mark.parametrize(
    "content",
    [
        'label,text\nham,see you\nspam,"win, £5"\n',
        'ham,see you\nspam,"win, £5"',
        '\ufeffLabel ,TEXT\r\nHam.,see you\r\n\r\n  \r\n SPAM ,"win, £5"\r\n,\r\n',
        'label,text\rham,see you\rspam,"win, £5"\r',
        "sep=;\nlabel;text\nham;see you\nspam;win, £5\n",
        "ham\tsee you\nspam\twin, £5\n",
        'Spam,\n# Exported: today, by hand\n,\nlabel, text\nham, see you\nspam, "win, £5"\n',
        "Our messages\nham\tsee you\nspam\twin, £5\n",
        '```csv\ntext,label\nsee you,ham\n"win, £5",spam\n```\n',
        'text,spam\nsee you,0\n"win, £5",1\n',
        ',label,text,label_num\n0,ham,see you,0\n1,spam,"win, £5",1\n',
        'v1,v2,,,\nham,see you,,,\nspam,"win, £5",,,\n',
    ],
)
def test_texts_as_people_save_them(read, content):
    corpus = read(content)
    assert corpus.is_spam.tolist() == [False, True]
    assert corpus.content.texts == ["see you", "win, £5"]


def test_stray_quotes_in_a_tsv_file_join_no_rows(read):
    corpus = read('ham\t"hello\nspam\tbye"\nham\t"so" he said\n')
    assert corpus.content.texts == ['"hello', 'bye"', '"so" he said']


def test_an_unquoted_last_column_keeps_its_commas(read):
    assert read("label,text\nspam,win,now\n").content.texts == ["win,now"]


def test_a_cell_may_hold_a_long_message(read):
    assert len(read("spam," + "x" * 500_000).content.texts[0]) == 500_000


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["ham", "spam"]), st.text('ab",;\t\n é')), min_size=1),
    st.sampled_from(",;\t"),
)
def test_what_a_spreadsheet_writes_is_read_back(read, rows, separator):
    rows = [(label, f"<{text}>") for label, text in rows]
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator).writerows([("label", "text"), *rows])
    corpus = read(saved.getvalue())
    assert corpus.content.texts == [text for _, text in rows]
    assert corpus.is_spam.tolist() == [label == "spam" for label, _ in rows]


@pytest.mark.parametrize(
    "content",
    [
        "0,2.5,1\n1,7,0\n",
        "0;2,5;1\n1;7;0\n",
        "free,caps,label,remarks\n0,2.5,1,checked\n1,7,0,\n",
        "id,label,free,caps\n1,spam,0,2.5\n2,ham,1,7\n",
        "free\tcaps\tspam\n0\t2.5\t1\n1\t7\t0\n",
    ],
)
def test_numbers_as_people_save_them(read, content):
    corpus = read(content)
    assert corpus.is_spam.tolist() == [True, False]
    assert corpus.content.values.tolist() == [[0, 2.5], [1, 7]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        ("label,text\n", "has no rows"),
        ("label,text\nham,\nspam,\n", "column of texts is empty"),
        ("label,text\nhamm,a\nspam,b\n", "line 2: 'hamm' is not a label"),
        ("hamm,a\nspam,b\n", "line 1: 'hamm' is not a label"),
        ('label,text\nham,a\nspam,"b\nham,c\n', "line 3: a quoted cell"),
        ("ham,a\nspam,b,c\n", "line 2: 3 cells"),
        ("label,who,what\nham,a,b\n", "which column holds the text"),
        ("1,2,0\n3,nan,1\n", "line 2: 'nan' in column 2 is no number"),
        ("1.5;2;0\n3;1,234;1\n", "line 2: '1,234' in column 2 is no number"),
        ("ham,£5".encode("latin-1"), "not UTF-8"),
    ],
)
def test_an_error_names_the_cause(read, content, message):
    with pytest.raises(Error, match=message):
        read(content)
