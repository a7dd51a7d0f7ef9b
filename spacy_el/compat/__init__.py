"""Brings what earlier releases stored up to today's formats. Storage calls `upgrade` on all that it reads."""

from spacy_el.compat.upgrades import upgrade as upgrade
