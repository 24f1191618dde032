import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd

from skfair.inspection import audit
from tests.inspection.tables import audit_counts

NAMES = np.array(
    ["<script>alert(1)</script>", "$\\oops{$", "_a&b\x1b[2J", '"><b>', "$1-$2"]
)


def table_rows(report):
    rows = re.findall("<tr.*?</tr>", report.to_html())
    return [re.findall("<t[dh][^>]*>(.*?)</t[dh]>", row) for row in rows]


def test_names_stay_text_in_the_page(blobs, tmp_path):
    codes = np.arange(240) % 5
    groups = pd.DataFrame({NAMES[0]: NAMES[codes], NAMES[2]: codes < 2})
    report = audit(
        blobs[0], NAMES[codes // 2], sensitive_features=groups, reference=NAMES[codes]
    )
    report.save(tmp_path / "report.html")
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = (
        lambda tag, _: tags.add(tag),
        texts.append,
    )
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not tags & {"script", "b", "link", "img"}
    assert NAMES[0] in texts
    assert "\x1b" not in str(report)


def test_the_table_of_rates_by_hand():
    rows = table_rows(audit_counts([[400, 600, 0], [600, 400, 3]]))
    assert list(map("|".join, rows[1:4])) == [
        "0|0|400|1,000|40.0%|0.66|0.60 to 0.74|480 to 600|fail",
        "0|1|600|1,000|60.0%|1.00|highest rate|480 to 600|within",
        "0|2|0|3|0.0%|||1.44 to 1.80|too few",
    ]


def test_a_ratio_under_the_bound_never_reads_as_on_it():
    row = table_rows(audit_counts([[444, 556], [556, 444]]))[1]
    assert (row[5], row[-1]) == ("0.79", "unclear")


def test_columns_come_first_and_research_measures_last():
    rows = np.arange(120)
    frame = pd.DataFrame({"sex": np.where(rows % 2, "f", "m"), "age": rows // 40})
    report = audit(
        rows[:, None], rows // 60, sensitive_features=frame, reference=rows < 50
    )
    assert re.findall("<h2>(.*?)</h2>", report.to_html()) == [
        "By sex",
        "By age",
        "By sex and age",
        "Who was moved",
        "Meeting the rule",
        "Method",
        "Research measures",
    ]
    assert ["1", "10", "40", "25.0%"] in table_rows(report)
    assert not re.search(r"\('|\b(inf|nan)\b", str(report))
