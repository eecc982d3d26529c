# German credit (Hans Hofmann, UCI Statlog), with named columns and decoded labels.
version: 1
target: {class: good, at_least: 0.6}

# Sex, nationality, credit history and the loan's purpose are not listed, so they stay.
features:
  credit_amount:   {direction: down, max_change: 30%, min_change: 10%, step: 100}
  duration_months: {values: [6, 12, 18, 24, 30, 36, 42, 48, 60], min_change: 3, max_change: 18}

  # A level that is left out of an order is never advised. In this table, people with no account, or
  # with none known, repay more often; closing an account would not make anyone safer.
  savings:
    order: [below 100 DM, 100 to 500 DM, 500 to 1000 DM, 1000 DM or more]
    direction: up
    max_change: 2
  checking_account:
    order: [below 0 DM, 0 to 200 DM, 200 DM or more]
    direction: up
    max_change: 1

  other_debtors:           {transitions: {none: [guarantor]}, weight: 2}
  other_installment_plans: {transitions: {bank: [none], stores: [none]}, weight: 1.5}

rules:
  - credit_amount <= 450 * duration_months   # a shorter term must not make the installment too large

max_changes: 3
sparsity: 0.1
