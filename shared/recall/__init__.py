"""Recall: the indexes over the ledger, and finding messages in them."""
