# An ordinary REST API.
service: hotel
url: "{env:HOTEL_URL}/v2"
headers: {Authorization: "Bearer {env:HOTEL_TOKEN}"}
key: {max_length: 64}
actions:
  reserve:
    path: /reservations
    body: {guest: "${input.guest}", city: "${input.city}"}
  confirm:
    method: PATCH
    path: /reservations/${input.id}
    body: {confirmed: true}
  release:
    method: DELETE
    path: /reservations/${output.id}
    status: {404: succeeded}    # it is gone, perhaps by an attempt whose response was lost
