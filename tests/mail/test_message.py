"""What is read from a message: pairs of input and the text that a reader would see."""

import base64
import quopri
import unicodedata

import pytest
import webencodings
from hypothesis import given
from hypothesis import strategies as st

from nbmilter.classifier.features import FIELD_SHIFT, TEXT_FIELDS, extract
from nbmilter.mail import markup
from nbmilter.mail.message import _SETTLED, legible
from tests.hostile import HEAD, parts
from tests.mail.reading import read

BASE64 = b"Content-Transfer-Encoding: base64\n\n"
HTML = b"Content-Type: text/html\n\n"


def alternatives(*each):
    return parts(*each).replace(b"mixed", b"alternative")


@pytest.mark.parametrize(
    ("source", "seen"),
    [
        ("<p>one</p><P>two<br/>three", "one two three"),
        ("vi<b></b>ag<!-- x -->ra", "viagra"),
        ("a &lt; b &amp; caf&eacute; &#8364;1 &nosuch; 1 < 2", "a < b & café €1 &nosuch; 1 < 2"),
        ("<style>p {}</style><SCRIPT>x<y</script>text", "text"),
        ("<!--[if !mso]><!-->shown<!--<![endif]-->", "shown"),
        ('<div style="DISPLAY: none">a<div>b</div>c</div>text', "text"),
        ('<a title="hidden, display:none">a</a><p style="overflow: hidden">b</p>', "a b"),
        ('<p style="-webkit-backface-visibility:hidden;mso-display:none">text</p>', "text"),
        ('<a title="<script>"></a>a <a title="> <!--">b</a><!-- c -->', "a b"),
        ('<!x =">a<!x "> <?x a=">b<?x "> <a=">c<a "> <i =">d<i ">', "a b c d"),
        ('<a x=a="></a>shown<a y=">', "shown"),
        ('<p style="display:none;display:block">a</p><p style="/*display:none*/">b</p>', "a b"),
        ('<div><span style="display:none">never closed</div>', "never closed"),
        ('<td style="font-size:0"><p style="font-size:14px">text</p></td>', "text"),
        ('<a style="color:#ffffff">Buy</a> now', "Buy now"),
        ("<font color=white>" + "w" * 600 + "</font> footer", "w" * 600 + " footer"),
        ("Vіаgrа раураl ΡΑΥΡΑL тhe", "Viagra paypal PAYPAL the"),
        ("Cкидкa нa всё, oтвет", "Скидка на всё, ответ"),
        ("сор cop όνομα", "сор cop όνομα"),
        ("z&#8203;e\u200dro ｗｉｄｅ", "zero wide"),
    ],
)
def test_html(source, seen):
    assert legible(markup.render(source).text) == seen


@pytest.mark.parametrize(
    ("message", "seen"),
    [
        (HEAD + BASE64 + b"aGVs!bG8", "hello"),
        (HEAD + b"content-transfer-encoding: BASE64 \n\naGk=\nIHlvdQ==\n", "hi you"),
        (HEAD + b"Content-Transfer-Encoding: quoted-printable\n\nca=\nf\xc3\xa9=21", "café!"),
        (parts(b"Content-Type: image/png\n" + BASE64 + b"!!!A", b"\ntext"), "text"),
        (parts(b"Content-Type: message/rfc822\n\n" + HEAD + b"\ninner"), "inner"),
        (
            parts(b"Content-Type: message/rfc822\n" + BASE64 + base64.b64encode(HEAD + b"\ninner")),
            "inner",
        ),
        (
            alternatives(b"\nplain", HTML + b"rich"),
            "rich",
        ),
        (b"Content-Type: text/html\n\n<meta charset=koi8-r>\xc4\xc1", "да"),
        (b"Content-Type: text/plain (a (b)); charset=(c)x-gbk (d)\n\n\xbb\xe1", "会"),
        (b"Content-Type: text/html (comment)\n\n<p>text", "text"),
        (b"Content-Type: multipart/mixed; boundary=b (c)\n\nno\n--b\n\ntext\n--b--\n", "text"),
        (
            b"Content-Type: text/plain; Format=Flowed; DelSp=Yes\n\nquar \nterly\nsum",
            "quarterly sum",
        ),
        (parts(b"\n" + b"plain " * 50, HTML + b"footer"), "plain " * 50 + "footer"),
        (alternatives(b"\nplain", HTML + b"<body><br></body>"), "plain"),
        (alternatives(HTML + b"first", HTML + b"last"), "last"),
        (alternatives(HTML + b"<br>", b"Content-Type: text/calendar\n\nSUMMARY:x"), "SUMMARY:x"),
        (b" overhang\n" + HEAD + b"\ntext", "text"),
        (HEAD, ""),
    ],
)
def test_mime(message, seen):
    assert read(message).text == seen


@pytest.mark.parametrize(
    ("sent", "seen"),
    [
        ("=?gb2312?b?xOO6ww==?= =?utf-8?q?caf=C3=A9?=", "你好café"),
        ("=?cp932?B?ie+LYw==?= =?x-sjis*ja?B?ie+LYw==?=", "会議会議"),
        ("=?utf-8?B?S8O2bG4?=", "Köln"),
        ("=?utf-8?Q?Grüße_Å?=", "Grüße Å"),
        ("Re:=?utf-8?B?S8O2bG4=?=!", "Re:Köln!"),
        ("=?utf-8?B?0KHRh9E=?=\n =?UTF-8?Q?=91=D1=82?= x", "Счёт x"),
        ("ü =?iso-8859-1?q?a b=FC?=", "ü a bü"),
        ("=?utf-8?B?A?= =?x?y?z?=", "=?utf-8?B?A?= =?x?y?z?="),
    ],
)
def test_encoded_words(sent, seen):
    assert read(f"SUBJECT: {sent}\n\n".encode()).header("subject") == seen


@pytest.mark.parametrize("subject", ["Act now! Spam killer! Cheap", "Prices (bulk discounts)"])
def test_a_subject_that_only_looks_tagged_stays_whole(subject):
    assert read(f"Subject: {subject}\n\n".encode()).subject == subject


@given(
    st.text(
        st.sampled_from("ae \u0301\u00aa\ufb01")
        | st.from_regex(_SETTLED.pattern[:-1], fullmatch=True)
    )
)
def test_the_quick_way_with_western_text_agrees_with_the_slow(text):
    assert legible(text) == unicodedata.normalize("NFKC", " ".join(text.split()))


def test_every_label_of_whatwgs_is_read_and_different_bytes_stay_different():
    def text(label, body):
        return read(f"Content-Type: text/plain; charset={label}\n\n".encode() + body).text

    for label in [*webencodings.LABELS, "no-such-charset"]:
        assert text(label, b"a\xe9\xe1b") != text(label, b"a\xe8\xe2b"), label
    for label, codec in ("x-gbk", "gb18030"), ("ms932", "cp932"), ("ks_c_5601-1987", "cp949"):
        assert text(label, "會議".encode(codec)) == "會議"


@pytest.mark.parametrize(
    ("text", "charsets"),
    [
        ("您好，我们提供各种发票，价格优惠，欢迎来电咨询。", ["gb2312", "gb18030"]),
        (
            "今すぐ登録して、無料で豪華な賞品を手に入れよう。",
            ["shift_jis", "euc-jp", "iso-2022-jp"],
        ),
        ("Только сегодня скидки на все товары, звоните нам", ["koi8-r", "windows-1251"]),
        ("اربح جائزة كبيرة الآن واتصل بنا اليوم", ["windows-1256", "iso-8859-6"]),
    ],
)
def test_any_charset_and_encoding_gives_the_same_body_features(text, charsets):
    def body_features(charset, name, encode):
        head = f"Content-Type: text/plain; charset={charset}\nContent-Transfer-Encoding: {name}\n\n"
        found = extract(read(head.encode() + encode(text.encode(charset))))
        return tuple(each for each in found if each >> FIELD_SHIFT in TEXT_FIELDS)

    encodings = {"8bit": bytes, "base64": base64.b64encode, "quoted-printable": quopri.encodestring}
    found = {body_features(c, *each) for c in ("utf-8", *charsets) for each in encodings.items()}
    found |= {body_features(c, "base64", base64.b64encode) for c in ("utf-16", "utf-7")}
    assert len(found) == 1
    assert len(found.pop()) > 2 * len(text) * 0.7
