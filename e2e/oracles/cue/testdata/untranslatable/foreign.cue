import "vela/kube"

#Embedding: {kube.#Resource, id?: int}
parameter: {
	name:      string
	resource?: kube.#Resource
	either?:   kube.#Resource | int
	list?: [...kube.#Resource]
	embedding?: #Embedding
}
