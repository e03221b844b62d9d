"""The modulation family of each class label."""

NOISE, UNKNOWN, CARRIER, OFDM = "noise", "unknown", "carrier", "OFDM"

_LABELS_BY_FAMILY = {
    "psk": ("BPSK", "QPSK", "8PSK"),
    "qam": ("QAM16", "QAM64"),
    "fsk": ("2FSK", "4FSK", "GMSK", "GFSK", "CPFSK", "MFSK"),
    "ook": ("OOK", "PAM4"),
    "ofdm": (OFDM,),
    "am": ("AM", "AM-DSB", "SSB", "AM-SSB"),
    "fm": ("NBFM", "WBFM"),
    "css": ("CSS",),
    "carrier": (CARRIER,),
}
_FAMILY_BY_LABEL = {
    label: family for family, labels in _LABELS_BY_FAMILY.items() for label in (*labels, family)
}
NAMES = (*_FAMILY_BY_LABEL, UNKNOWN)


def get_family(label: str) -> str:
    """Return the family of a class or of a family's own name; `unknown` for any other."""
    return _FAMILY_BY_LABEL.get(label, UNKNOWN)
