# Home equity lines of credit, from FICO's Explainable Machine Learning Challenge.
# -7, -8 and -9 are codes for "no such record". They stay, and count in no scale or range.
version: 1
target: {class: Good}

# The bureau's own score and past delinquencies are not the applicant's to change.
features:
  # Paying balances down: in percent of the limits, or by clearing up to three accounts.
  NetFractionRevolvingBurden: &pay_down {direction: down, step: 5, special: &codes [-7, -8, -9]}
  NetFractionInstallBurden: *pay_down
  NumRevolvingTradesWBalance: &clear {direction: down, max_change: 3, special: *codes}
  NumInstallTradesWBalance: *clear
  NumBank/NatlTradesWHighUtilization: *clear

  # Waiting up to two years, by quarters, with no new applications. That ages every record at once.
  AverageMInFile: {direction: up, max_change: 24, step: 3, special: *codes}
  MSinceOldestTradeOpen: &waits {follows: {AverageMInFile: 1}, special: *codes}
  MSinceMostRecentTradeOpen: *waits
  MSinceMostRecentDelq: *waits
  MSinceMostRecentInqexcl7days: *waits

  # An inquiry cannot be taken back. All of them have dropped out after six months of waiting.
  NumInqLast6M:
    formula: old(NumInqLast6M) * max(0, 1 - floor((AverageMInFile - old(AverageMInFile)) / 6))
    special: *codes
  NumInqLast6Mexcl7days:
    formula: old(NumInqLast6Mexcl7days) * max(0, 1 - floor((AverageMInFile - old(AverageMInFile)) / 6))
    special: *codes

max_changes: 4
sparsity: 0.1
