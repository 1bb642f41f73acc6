"""Builds messages byte by byte, faults included, and reads them."""

from spamd.config.settings import Settings
from spamd.message.reader import MessageReader

read = MessageReader(Settings()).read


def as_bytes(text):
    return text if isinstance(text, bytes) else text.encode()


def part(body, content_type="text/plain; charset=utf-8", encoding=None, disposition=None):
    fields = {
        "Content-Type": content_type,
        "Content-Transfer-Encoding": encoding,
        "Content-Disposition": disposition,
    }
    header = "".join(f"{name}: {value}\n" for name, value in fields.items() if value)
    return header.encode() + b"\n" + as_bytes(body)


def html(source):
    return part(source, "text/html; charset=utf-8")


def multipart(*parts, kind="mixed", boundary="cut"):
    body = b"".join(b"--%s\n%s\n" % (boundary.encode(), as_bytes(each)) for each in parts)
    return part(body + b"--%s--\n" % boundary.encode(), f'multipart/{kind}; boundary="{boundary}"')
