"""The PDF."""

from flowrun.export.details import Details, Rendered
from flowrun.export.system import ExportUnavailable, no_pango


def load() -> None:
    try:
        import weasyprint  # noqa: F401
    except OSError:
        raise ExportUnavailable(no_pango()) from None


def write(markdown: str, details: Details) -> Rendered:
    load()
    from markdown_it import MarkdownIt
    from weasyprint import HTML, URLFetcher

    html = MarkdownIt("js-default").render(markdown)
    return Rendered(HTML(string=html, url_fetcher=URLFetcher(allowed_protocols=())).write_pdf())
