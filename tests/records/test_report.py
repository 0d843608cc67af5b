from html.parser import HTMLParser

from tests.support.endpoint import fenced

HOSTILE = "<script>alert(1)</script><img src=//host/x onerror=alert(1)>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_report_is_whole_self_contained_and_escaped(ask, endpoint):
    final = f"""cat("out {HOSTILE}"); message("msg {HOSTILE}"); warning("warn {HOSTILE}"); plot(1)
        write.csv(data.frame(a = "cell {HOSTILE}"), '"><b onclick=x>.csv'); writeLines("<svg onload=x>", "fake.png")"""
    endpoint.replies = [fenced(f'stop("error {HOSTILE}")'), f"prose {HOSTILE}\n{fenced(final)}"]
    page = Page(ask(f"question {HOSTILE}", public=True).report)

    for source in ("question", "out", "msg", "warn", "error", "prose"):
        assert f"{source} {HOSTILE}" in page.text
    assert "cell <script>" in page.text
    assert "Written before any result existed" in page.text
    assert not {tag for tag, _ in page.tags} & {"script", "svg", "b", "a", "link", "iframe"}
    assert not [name for _, attributes in page.tags for name in attributes if name.startswith("on")]
    assert [attributes["src"][:22] for tag, attributes in page.tags if tag == "img"] == ["data:image/png;base64,"]


def test_warnings_come_before_results(ask, endpoint):
    endpoint.script("cat('answer', as.numeric('x'))")
    text = Page(ask(public=True, attempts=1).report).text
    assert text.index("turned into NA") < text.index("answer NA")
