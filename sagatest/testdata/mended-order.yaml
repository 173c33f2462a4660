name: order
steps:
  - {name: pay, do: shop.pay, pivot: true}
  - {name: ship, do: shop.ship, with: "${input.address}"}
