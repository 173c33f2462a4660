// Package sagajet declares sagas in Go, with types, and runs them in your own process.
//
// [Define] turns a function into a saga. The function runs once, to describe the steps: each [Do] adds one, and gives
// a [Value] that stands for its output and can be the next one's input. The result is an ordinary saga.Definition, so
// there is no workflow code that has to be deterministic, and a saga in flight outlives a change to the function.
//
// Steps are put together by [ForEach], [Repeat], [Race], [Try] and [Group]. [Wait] and [Await] take signals and
// completions from outside, and [Child] runs another saga.
//
// [Start] runs a coordinator and the sagas' services on a JetStream connection, and [Saga.Run] runs one saga to its
// end. The packages saga, participant, client and coordinator are the parts, for programs that need only one.
package sagajet
