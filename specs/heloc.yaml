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

  # Applying for no more credit for a while. The second count is a part of the first.
  NumInqLast6Mexcl7days: {direction: down, special: *codes}
  NumInqLast6M: {follows: {NumInqLast6Mexcl7days: 1}, special: *codes}

  # Waiting up to two years, by quarters, which ages every account and record at once.
  AverageMInFile: {direction: up, max_change: 24, step: 3, special: *codes}
  MSinceOldestTradeOpen: &waits {follows: {AverageMInFile: 1}, special: *codes}
  MSinceMostRecentTradeOpen: *waits
  MSinceMostRecentDelq: *waits
  MSinceMostRecentInqexcl7days: *waits

max_changes: 4
sparsity: 0.1
