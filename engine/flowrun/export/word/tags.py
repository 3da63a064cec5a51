"""Small pieces of WordprocessingML, each blank where it has nothing to say."""


def switch(name: str, on: bool) -> str:
    return f"<w:{name}/>" if on else ""


def setting(name: str, value: str) -> str:
    return f'<w:{name} w:val="{value}"/>' if value else ""


def group(name: str, content: str) -> str:
    return f"<w:{name}>{content}</w:{name}>" if content else ""
