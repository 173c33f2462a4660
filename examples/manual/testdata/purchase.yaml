name: purchase
steps:
  - {name: charge, do: shop.charge, compensate: shop.refund}
  - {name: ship, do: shop.ship, pivot: true}
