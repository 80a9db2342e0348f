"""Routing policies: their terminals, the classic rules, and their exported forms."""
