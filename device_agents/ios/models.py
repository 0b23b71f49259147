"""iPhones that run iOS 17 or later, by product type: the name on the box, and the chip."""

_IPHONES = {
    "A12": {"11,2": "XS", "11,4": "XS Max", "11,6": "XS Max", "11,8": "XR"},
    "A13": {"12,1": "11", "12,3": "11 Pro", "12,5": "11 Pro Max", "12,8": "SE (2nd generation)"},
    "A14": {"13,1": "12 mini", "13,2": "12", "13,3": "12 Pro", "13,4": "12 Pro Max"},
    "A15": {
        "14,2": "13 Pro",
        "14,3": "13 Pro Max",
        "14,4": "13 mini",
        "14,5": "13",
        "14,6": "SE (3rd generation)",
        "14,7": "14",
        "14,8": "14 Plus",
    },
    "A16": {"15,2": "14 Pro", "15,3": "14 Pro Max", "15,4": "15", "15,5": "15 Plus"},
    "A17 Pro": {"16,1": "15 Pro", "16,2": "15 Pro Max"},
    "A18": {"17,3": "16", "17,4": "16 Plus", "17,5": "16e"},
    "A18 Pro": {"17,1": "16 Pro", "17,2": "16 Pro Max"},
    "A19": {"18,3": "17", "18,5": "17e"},
    "A19 Pro": {"18,1": "17 Pro", "18,2": "17 Pro Max", "18,4": "Air"},
}
_NAMES = {f"iPhone{kind}": f"iPhone {name}" for phones in _IPHONES.values() for kind, name in phones.items()}
_CHIPS = {f"iPhone{kind}": f"Apple {chip}" for chip, phones in _IPHONES.items() for kind in phones}


def marketing_name(product_type: str | None) -> str | None:
    return _NAMES.get(product_type or "", product_type)


def chip(product_type: str | None) -> str | None:
    return _CHIPS.get(product_type or "")
