# A payment provider in the manner of Stripe: forms, idempotency keys and signed webhooks.
service: psp
url: "{env:PSP_URL}/v1"
headers: {Authorization: "Bearer {env:PSP_KEY}"}
key: {max_length: 255}
error: {code: "${body.error.code}", message: "${body.error.message}"}
actions:
  charge:
    path: /payment_intents
    form:
      amount: ${input.cents}
      currency: eur
      payment_method: ${input.payment_method}
      confirm: true
      metadata: {saga: "${saga.id}"}
    output: {id: "${body.id}", status: "${body.status}"}
  refund:
    path: /refunds
    form: {payment_intent: "${output.id}"}
    status: {400: nothing_found}    # no money has moved yet; if it does, its webhook starts another refund
webhook:
  subject: psp.events
  verify: stripe
  secret: "{env:PSP_WEBHOOK_SECRET}"
  id: ${body.id}
  type: ${body.type}
