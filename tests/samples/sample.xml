<?xml version="1.0"?>
<mill>
  <!-- The older one. -->
  <silo name="north">
    <grain>rye</grain>
    <level>3</level>
  </silo>
  <cart bags="4"/>
</mill>
