"""What a declined applicant is told: the principal reasons, and plans that hold.

composing   from a row's Result and Reasons to its Notice, with `steps` for a plan's sentences
answers     a Notice, and a batch of them in a folder
pages       our templates, and the sandbox for a lender's own
"""
