# Home equity lines of credit, from FICO's Explainable Machine Learning Challenge.
# -7, -8 and -9 are codes for "no such record". They stay, and count in no scale or range.
version: 1
target: {class: Good}

# The bureau's own score and past delinquencies are not the applicant's to change.
features:
  # Paying balances down.
  NetFractionRevolvingBurden: &pay_down {direction: down, special: &codes [-7, -8, -9]}
  NetFractionInstallBurden: *pay_down
  NumRevolvingTradesWBalance: *pay_down
  NumInstallTradesWBalance: *pay_down
  NumBank/NatlTradesWHighUtilization: *pay_down
  PercentTradesWBalance: *pay_down

  # Applying for no more credit for a while.
  NumInqLast6M: {direction: down, special: *codes}
  NumInqLast6Mexcl7days: {direction: down, special: *codes}
  MSinceMostRecentInqexcl7days: {direction: up, max_change: 12, special: *codes}

  # Waiting up to two years, which ages every account at once.
  AverageMInFile: {direction: up, max_change: 24, special: *codes}
  MSinceOldestTradeOpen: &waits {follows: {AverageMInFile: 1}, special: *codes}
  MSinceMostRecentTradeOpen: *waits
  MSinceMostRecentDelq: *waits

rules:
  - NumInqLast6Mexcl7days <= NumInqLast6M   # the first counts some of the second

max_changes: 4
sparsity: 0.1
