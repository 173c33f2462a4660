# A shop's event starts this saga. Each step publishes a request, and a service's answer completes or declines it.
name: order
on:
  - {subject: shop.orders, type: shop.order.placed, id: "order-${event.data.order}", start: true}
  - {subject: stock.answers, type: stock.reserved, id: "order-${event.data.order}", complete: reserve}
  - {subject: payments.answers, type: payment.charged, id: "order-${event.data.order}", complete: charge}
  - subject: payments.answers
    type: payment.refused
    id: order-${event.data.order}
    decline: charge
    with: {code: refused, message: "${event.data.text}"}
steps:
  - name: reserve
    emit: {subject: stock.requests, type: stock.reserve}
    await: {timeout: 1m}
    compensate: {emit: {subject: stock.requests, type: stock.release}, with: "${input}"}
  - name: charge
    emit: {subject: payments.requests, type: payment.charge}
    await: {timeout: 1m}
    compensate: {emit: {subject: payments.requests, type: payment.refund}, with: "${input}"}
---
# An order that was rolled back starts this one, through its lifecycle event.
name: apology
on:
  - subject: sagajet.default.event.order.compensated
    id: sorry-${event.data.saga}
    with: {text: "${event.data.error.message}"}
    start: true
steps:
  - {name: write, emit: {subject: mail.requests, type: mail.apologize}}
