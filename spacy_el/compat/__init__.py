"""Brings what earlier releases stored up to today's formats. All that is read goes through `upgrade`."""

from spacy_el.compat.upgrades import upgrade as upgrade
