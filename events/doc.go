// Package events is sagajet's wire: the CloudEvents that travel through the journal, their subjects, their keys and
// their limits. Most programs meet it only through [Error] and [Status].
package events
