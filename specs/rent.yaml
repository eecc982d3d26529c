# Flats to let in Brazil: what would let this flat rent for more?
version: 1
target: {at_least: 3000}   # reais a month

# The city, the floor and the area are what they are.
features:
  furnished:      {transitions: {no: [yes]}, weight: 1.5}
  pets_allowed:   {transitions: {no: [yes]}, weight: 0.2}
  parking_spaces: {direction: up, max_change: 1}             # lease one more nearby
  bathrooms:      {direction: up, max_change: 1, weight: 3}
  rooms:          {direction: up, max_change: 1, weight: 2}  # divide a large room

rules:
  - bathrooms <= rooms + 2
  - area_m2 >= 10 * rooms

sparsity: 0.1
