return {
  decide = decide,
  rewrite = rewrite,
  writeHead = writeHead,
  useCommands = useCommands,
  useLayouts = useLayouts,
  useSections = useSections,
}
