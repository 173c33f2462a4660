# It answers 202 with a Location, and takes OAuth2 tokens.
service: flights
url: "{env:FLIGHTS_URL}"
oauth2:
  token_url: "{env:FLIGHTS_URL}/oauth/token"
  client_id: travel
  client_secret: "{env:FLIGHTS_SECRET}"
  scopes: [bookings]
actions:
  book:
    path: /bookings
    body: {passenger: "${input.guest}", to: "${input.city}"}
    poll: location
  cancel:
    path: /bookings/${output.id}/cancellation
    body: {reason: "${cause.code}"}
