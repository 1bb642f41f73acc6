"""Measures this filter beside bogofilter, SpamAssassin and Rspamd. See docs/evaluation.md."""
