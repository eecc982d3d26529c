"""Scorecards in points: an optbinning Scorecard's `score`, and a points table in a file."""
