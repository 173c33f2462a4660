# Three friends split a bill. Each has a bank in another language.
name: dinner
steps:
  - name: ann
    do: gobank.debit
    with: {account: ann, cents: 1990}
    compensate: gobank.refund
  - name: bob
    do: pybank.debit
    with: {account: bob, amount: 19.90}
    compensate: pybank.refund
  - name: cat
    do: tsbank.debit
    with: {account: cat, cents: 1990}
    compensate: tsbank.refund
  - name: pay
    do: gobank.credit
    with: {account: "${input.shop}", cents: 5970}
    pivot: true
