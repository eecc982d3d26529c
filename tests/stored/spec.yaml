# A synthetic table and model, kept with certificates of format version 1.
target: {class: 1, at_least: 0.7}
features:
  income: {direction: up, max_change: 30%, step: 100}
  tenure: {direction: up, max_change: 2}
  age: {follows: {tenure: 1}}
  debt: {direction: down, max_change: 0.2}
  home: {transitions: {rent: [own]}}
rules:
  - if home == "own" then income >= 2000
max_changes: 3
sparsity: 0.1
plausibility: 0.05
