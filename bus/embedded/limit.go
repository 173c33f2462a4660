package embedded

// MaxBytes returns a size limit for the journal and for the state that suits the server's disk: a sixth of its free
// space, which leaves room for services' guards and for what the server has yet to compact. It is meant for a
// coordinator's MaxBytes, and is zero where the space is not known.
func (s *Server) MaxBytes() int64 {
	const parts, mebibyte = 6, 1 << 20
	free := freeBytes(s.nats.Load().StoreDir())
	if free == 0 {
		return 0
	}
	return max(free/parts/mebibyte, 1) * mebibyte
}
