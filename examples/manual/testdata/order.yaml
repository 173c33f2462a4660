name: late
steps:
  - {name: charge, do: bank.charge, timeout: 3s, retry: {attempts: 1}, compensate: bank.reverse}
