# A shop's event starts this saga. The shop knows nothing of it.
name: payment
on:
  - {subject: shop.orders, type: shop.order.placed, id: "pay-${event.data.order}", start: true}
steps:
  - {name: charge, do: shop.charge, with: "${input.order}", compensate: shop.refund}
  - {name: announce, emit: {subject: shop.payments, type: shop.order.paid}}
---
# The event that payment emits starts this one.
name: shipping
on:
  - {subject: shop.payments, type: shop.order.paid, id: "ship-${event.data.order}", start: true}
steps:
  - {name: dispatch, do: shop.dispatch, with: "${input.order}"}
---
# A payment that was rolled back starts this one, through its lifecycle event.
name: apology
on:
  - subject: sagajet.default.event.payment.compensated
    id: sorry-${event.data.saga}
    with: ${event.data.error.message}
    start: true
steps:
  - {name: write, do: shop.apologize}
