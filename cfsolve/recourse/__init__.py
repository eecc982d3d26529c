"""The questions that users ask, each a short loop over the one Problem.

A loop is a *task*: a generator that yields the rows which it wants the real model to judge, and is
sent the predictions. Tasks for many rows run side by side and share each call to the model.
"""
