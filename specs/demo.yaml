# The spec of `cfsolve demo`, for its synthetic applicants.
version: 1
target: {class: good, at_least: 0.6}

# A feature that is not listed cannot change: late payments are history, and housing stays.
features:
  income:         {direction: up, max_change: 10%, step: 100}
  years_employed: {direction: up, max_change: 2}
  age:            {follows: {years_employed: 1}}       # waiting a year makes one a year older
  loan:           {direction: down, max_change: 30%, step: 100}
  card_debt:      {direction: down, max_change: 50%, step: 10}
  debt_to_income: {formula: "round(100 * card_debt / income, 1)"}   # moves along, at no cost
  savings:        {order: [little, moderate, rich], direction: up, max_change: 1}

max_changes: 3
sparsity: 0.1   # each changed feature adds this to the cost

# What people read, in place of the columns' own names.
labels:
  income:         {name: Yearly income, unit: $}
  years_employed: {name: Time in this job, unit: years}
  age:            {name: Age, unit: years}
  loan:           {name: Loan amount, unit: $}
  card_debt:      {name: Card debt, unit: $}
  debt_to_income: {name: Debt to income, unit: "%"}
  late_payments:  Late payments
  savings:        Savings
  housing:        Housing

# A notice's principal reasons. An input that is not listed here is a reason of its own.
reasons:
  - {code: R1, text: Card debt is high in relation to income, features: [card_debt, debt_to_income]}
  - {code: R2, text: Income is low for the amount asked for, features: [income, loan]}
  - {code: R3, text: Recent payments were late, features: [late_payments]}
  - {code: R4, text: Time in this job is short, features: [years_employed]}
  - {code: R5, text: Savings are low, features: [savings]}
