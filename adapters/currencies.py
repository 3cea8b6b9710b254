"""Minor units as ISO 4217 counts them.

Babel's precision is how many decimals people like to see, which is none for HUF, IDR and a dozen more. Dividing by
that would show those amounts a hundred times too large.
"""

from decimal import Decimal

_DECIMALS = {
    **dict.fromkeys(("BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW", "PYG"), 0),
    **dict.fromkeys(("RWF", "UGX", "UYI", "VND", "VUV", "XAF", "XOF", "XPF"), 0),
    **dict.fromkeys(("BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"), 3),
    **dict.fromkeys(("CLF", "UYW"), 4),
}


def decimals(currency: str) -> int:
    return _DECIMALS.get(currency.upper(), 2)


def major_units(amount: int, currency: str) -> Decimal:
    """700 is 7.00 in USD, 700 in JPY and 0.700 in KWD."""
    return Decimal(f"{amount}e-{decimals(currency)}")


def money(amount: int, currency: str) -> str:
    """Minor units for people to read, such as `USD 1,250.00`."""
    return f"{currency.upper()} {major_units(amount, currency):,f}"
