"""IP addresses, MAC addresses and URLs."""

from threadkeep.server.redaction.detector import Detector, Offsets, build_word_set, get_words_before
from threadkeep.server.redaction.profiles import EntityGroup

_VERSION_WORDS = build_word_set("version versions ver v build release section clause chapter firmware oid rev revision")


def _check_ipv4(text: str, start: int, end: int) -> Offsets | None:
    octets = [int(octet) for octet in text[start:end].split(".")]
    before, after = text[max(0, start - 2) : start], text[end : end + 3]
    if (
        max(octets) > 255
        or (before[-1:] == "." and before[:1].isdigit())
        or (after[:1] == "." and after[1:2].isdigit())
    ):
        return None
    # Loopback, masks and whole networks identify no host.
    if octets[0] in (0, 127, 255) or (octets[3] == 0 and after[:1] == "/" and after[1:2].isdigit()):
        return None
    product = text[max(0, start - 12) : start].rpartition(" ")[2]  # as in Chrome/120.0.0.0
    is_version = (
        before == "=="
        or (product.endswith("/") and product[:-1].isalpha() and product.istitle())
        or not _VERSION_WORDS.isdisjoint(
            [word for word in get_words_before(text, start, 2) if word not in ("is", "to")][-1:]
        )
    )
    return None if is_version else (start, end)


def _check_ipv6(text: str, start: int, end: int) -> Offsets | None:
    value = text[start:end]
    if text[start - 1 : start].isalnum() or (value[0] == ":" and value[1] != ":"):  # after a label, as in "addr:2001:…"
        start += value.index(":") + 1
    if value.endswith(":") and not value.endswith("::"):
        end -= 1
    value = text[start:end]
    groups = [group for group in value.split(":") if group]
    if len(groups) < 2 or ":::" in value or any(len(group) > 4 and "." not in group for group in groups):
        return None
    is_complete = (value.count("::") == 1 and len(groups) < 8) or ("::" not in value and len(groups) == 8)
    # Slices such as [10::2] and C++ names such as Face::add are hexadecimal too.
    is_routable = (
        len(groups[0]) == 4 and (groups[0][0] in "23" or groups[0][:2].lower() in ("fc", "fd", "fe", "ff"))
    ) or (len(groups) > 3 and max(map(len, groups)) > 2)
    is_code = text[end : end + 1].isalnum() or not any(map(str.isdigit, value)) or text[end - 2 : end + 1] == "::/"
    is_slice = text[start - 1 : start] == "[" and len(groups) == 2 and "".join(groups).isdigit()
    return (start, end) if is_complete and is_routable and not is_code and not is_slice else None


def _check_mac(text: str, start: int, end: int) -> Offsets | None:
    """Six pairs in a longer sequence are a fingerprint or a dump."""
    value = text[start:end]
    is_mac = len(value) == 17 or (len(value) == 14 and not value.replace(".", "").isdigit())
    return (start, end) if is_mac and value.lower().strip("0f:-.") else None


def _check_url(text: str, start: int, end: int) -> Offsets | None:
    value = text[start:end].rstrip(".,;:!?)]}*")
    continues = text[end : end + 1] == "(" or (text[end : end + 1] == "." and text[end + 1 : end + 2].isalpha())
    is_code = "/" not in value and not value.startswith("www.") and continues
    return None if is_code or text[start - 1 : start] == "@" else (start, start + len(value))


DETECTORS = (
    Detector(
        "IP_ADDRESS",
        EntityGroup.NETWORK,
        r"(?:\b|_)(\d{1,3}(?:\.\d{1,3}){3})(?:\b|_)",
        ("from «203.0.113.7»:443.", "version 1.2.3.4", "listen on 127.0.0.1", "10.0.0.0/16", "1.3.6.1.4.1"),
        _check_ipv4,
        prefilter=r"\d\.\d+\.\d+\.\d",
    ),
    Detector(
        "IP_ADDRESS",
        EntityGroup.NETWORK,
        r"(?i)[0-9a-f]*(?::[0-9a-f]*){2,}(?:(?:\.\d{1,3}){3})?",
        (
            "Cache::add threw for peer «2001:db8::7a1».",
            "[«fe80::1ff:fe23:4567:890a»]:80",
            "addr:«2001:0db8:85a3:0000:0000:8a2e:0370:7334»",
            "items[2000::2] at 12:30:45",
        ),
        _check_ipv6,
        prefilter=r"(?i)[0-9a-f]::|(?::[0-9a-f]+){7}",
    ),
    Detector(
        "MAC_ADDRESS",
        EntityGroup.NETWORK,
        r"(?i)\b(?:[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5,}|[0-9a-f]{4}(?:\.[0-9a-f]{4}){2,})\b",
        ("«00:1A:2b:3c:4D:5e» and «001a.2b3c.4d5e»", "MD5 43:51:43:a1:b5:fc:8b:b7:0a:3a"),
        _check_mac,
        prefilter=r"(?i)(?:[:-][0-9a-f]{2}){5}|\.[0-9a-f]{4}\.",
    ),
    Detector(
        "URL",
        EntityGroup.SAFE_HARBOR,
        r"""(?i)\b(?:(?:https?|s?ftp)://|www\.)[^\s<>"'`\x01\x02]+"""
        r"""|\b[a-z0-9-]+(?:\.[a-z0-9-]+)*\.(?:com|org|net|edu|gov|io|co\.uk)\b(?:/[^\s<>"'`\x01\x02]*)?""",
        ("see («https://example.com/a?b=1»).", "«www.example.org», «example.com/kim»", "java.io.File and socket.io()"),
        _check_url,
        prefilter=r"(?i)://|www\.|\.(?:com|org|net|edu|gov|io|co\.uk)\b",
    ),
)
