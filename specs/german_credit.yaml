# German credit (Hans Hofmann, UCI Statlog), with named columns and decoded labels.
version: 1
target: {class: good, at_least: 0.6}

# Sex, nationality, credit history and the loan's purpose are not listed, so they stay.
features:
  credit_amount:   {direction: down, max_change: 30%, step: 50}
  duration_months: {min: 6, max: 60, max_change: 18}
  savings:
    order: [unknown or no savings, below 100 DM, 100 to 500 DM, 500 to 1000 DM, 1000 DM or more]
    direction: up
    max_change: 2
  checking_account:
    transitions:
      below 0 DM: [0 to 200 DM]
      0 to 200 DM: [200 DM or more]
  other_debtors:           {transitions: {none: [guarantor, co-applicant]}, weight: 2}
  other_installment_plans: {transitions: {bank: [none], stores: [none]}, weight: 1.5}
  residence_since:         {direction: up, max_change: 2}   # a code, taken here as years
  age:                     {follows: {residence_since: 1}}

rules:
  - credit_amount <= 450 * duration_months   # a shorter term must not make the installment too large

max_changes: 3
sparsity: 0.1
