"""Every row of a portfolio answered and certified, in a folder that a validator can check.

folder      the stored format: which file holds what
manifest    what was asked
register    the audited rows: each one's index, group and digest
groups      the groups of `by`, and the one that `against` names
answers     what one certificate says, and its line in the results table
blocked     what stands in the way of sampled rows
summary     the figures, with `intervals` for their uncertainty, `moves` for what plans ask,
            `principal` for the commonest reasons, and `figures` for the rest
run         the audit itself, with `certifying` for each batch; `finished` is what it returns
checker     the check of a folder, which loads no solver; `provenance` holds it against a table
"""
