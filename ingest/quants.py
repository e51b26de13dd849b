"""Spells quantisations one way."""


def spell_quant(name: str) -> str:
    return name.strip()
