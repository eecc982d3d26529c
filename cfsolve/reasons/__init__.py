"""The principal reasons for a decision: Shapley contributions, grouped under the lender's codes."""
