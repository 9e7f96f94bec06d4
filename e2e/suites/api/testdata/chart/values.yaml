image: shop:1
protocol: TCP
worker: true
