# Moves money from an account at bank north to one at bank south. Its input is {"from", "to", "amount"}, in cents.
# The times are short so that a simulation meets every fault in seconds.
name: transfer
defaults:
  timeout: 1s
  retry: {attempts: 2, delay: 100ms}
  compensate: {timeout: 2s, retry: {delay: 200ms, max_delay: 2s}, recheck: 2s}
steps:
  - {name: debit, do: north.debit, compensate: north.refund}
  - {name: credit, do: south.credit, compensate: south.reverse}
  - {name: notify, do: mail.notify, compensate: none, on_error: continue}
output: {receipt: "${steps.debit.receipt}"}
