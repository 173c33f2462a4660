name: checkout
deadline: 2d                        # default: none
on:                                 # other services' CloudEvents drive it; `event` is in scope, its data is the payload
  - {subject: shop.orders, type: shop.order.placed, id: "order-${event.data.order}", start: true}
  - {subject: desk.decisions, type: desk.approved, id: "order-${event.data.order}", signal: approved}
  - {subject: shop.orders, type: shop.order.withdrawn, id: "order-${event.data.order}", cancel: true}
defaults: {timeout: 10s}            # timeout, retry and compensate's settings, for every `do` step
steps:
  - {name: check, when: "${size(input.items) == 0}", fail: {code: empty_cart, message: nothing to buy}}
  - name: reserve
    for_each: ${input.items}        # steps reserve[0], reserve[1], …; steps.reserve is the list of outputs
    concurrency: 4                  # default 1
    do: stock.reserve               # service.action
    with: ${item}                   # the command's data; default: the item, or else the saga's input
    compensate: stock.release       # an action of the same service
  - name: approval
    when: ${input.total > 1000}
    wait: approved                  # a signal, kept if it comes early; the first wins; its data is the output
    timeout: 1d
    compensate: desk.withdraw       # for wait and emit: sent only if the step happened; guarded like a forward command
  - name: pay
    do: payments.charge
    with: {order: "${saga.id}", amount: "${input.total}"}
    timeout: 5s                     # of one attempt
    retry: {attempts: 3, delay: 200ms, backoff: exponential, max_delay: 5s}   # or constant, linear
    compensate:
      do: payments.refund
      timeout: 2m
      retry: {attempts: 10, delay: 30s}
      recheck: 10m
      unknown: blind                # or resolve. `with` replaces the compensation's data
  - name: extras
    rollback: parallel              # also allowed on the saga; default: sequential
    parallel:                       # started in the order written
      - {name: points, do: loyalty.award, compensate: loyalty.revoke, on_error: continue}
      - name: paperwork
        steps:
          - {name: cool_off, sleep: 1h}
          - {name: tell, emit: {subject: shop.invoices, type: shop.invoice.due}, compensate: none}
  - {name: ship, do: courier.dispatch, pivot: true}      # refused inside parallel and for_each
  - {name: notify, do: mail.confirm}
output: {tracking: "${steps.ship.tracking}"}   # default: the last step's output
