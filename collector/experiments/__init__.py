"""Deciding what runs when: plans, measured commands and disk tests."""
