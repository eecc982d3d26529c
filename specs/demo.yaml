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
