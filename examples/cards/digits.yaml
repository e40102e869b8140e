# Handwritten digits from two sources, as examples/write_digits.py saves them. Table 2 needs three
# sites, so MNIST is dealt to the target and the attacker, and the UCI digits are the third party.
name: digits
credit: LeCun, Cortes and Burges, MNIST; Alpaydin and Kaynak 1998, Optical Recognition of Handwritten Digits, UCI
source: data/digits/digits.csv
label: digit
site: source
columns:
  image: {kind: image}
roles: {target: MNIST 1, attacker: MNIST 2, third_party: UCI}
