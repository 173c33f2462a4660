name: trip
description: Books a room and a flight, takes the payment, and confirms the room.
input:
  type: object
  required: [guest, city, cents, payment_method]
  properties: {cents: {type: integer, minimum: 1}}

# The provider's webhooks end the step that made the payment.
on:
  - subject: psp.events
    type: payment_intent.succeeded
    id: ${event.data.data.object.metadata.saga}
    complete: pay
    with: ${event.data.data.object}
  - subject: psp.events
    type: payment_intent.payment_failed
    id: ${event.data.data.object.metadata.saga}
    decline: pay
    with: ${event.data.data.object.last_payment_error}

# Each undo needs the id that its step got. If that response is lost, the step is repeated with its key to learn the id.
defaults:
  compensate: {unknown: resolve, timeout: 30s}

steps:
  - name: room
    do: hotel.reserve
    compensate: hotel.release
  - name: flight
    do: flights.book
    compensate: flights.cancel
  - name: pay
    do: psp.charge
    await: {when: "${output.status != 'succeeded'}", timeout: 1h}
    compensate: psp.refund
  - name: confirm
    do: hotel.confirm
    with: {id: "${steps.room.id}"}
    pivot: true

output: {room: "${steps.room.id}", booking: "${steps.flight.id}", payment: "${steps.pay.id}"}
